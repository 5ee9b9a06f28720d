- config-keys:
    - smol-*
  description:
    - "Add SmolLM2-135M-Instruct: transformers and vLLM on a CPU, and vLLM on an H100."
  pr-link: XXX
