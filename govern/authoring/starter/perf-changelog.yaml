- config-keys:
    - smol-bf16-h100-vllm
    - smol-fp32-cpu-vllm
  description:
    - "Add SmolLM2-135M-Instruct on vLLM."
  pr-link: XXX
