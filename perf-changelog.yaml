- config-keys:
    - smol-*
  description:
    - "Add SmolLM2-135M-Instruct: transformers and vLLM on a CPU, and vLLM on an H100."
  pr-link: XXX

- config-keys:
    - smol-fp32-cpu-transformers
  description:
    - "Send fewer prompts, and give concurrency 4 a batch of 2 tokens, so that the demo has a retune that matters."
  pr-link: XXX
