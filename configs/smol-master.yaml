# Runs wherever pip does: `pip install '.[cpu]'`.
smol-fp32-cpu-transformers:
  image: pypi:transformers==5.27.1
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smol
  runner: cpu
  precision: fp32
  framework: transformers
  multinode: false
  srt-recipe-dir: smol
  scenarios:
    fixed-seq-len:
    - isl: 32
      osl: 8
      search-space:
      - { tp: 1, conc-start: 1, conc-end: 4, srt-recipe: transformers-cpu.yaml }

# Needs a CPU build of vLLM on PATH.
smol-fp32-cpu-vllm:
  image: pypi:vllm==0.31.0
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smol
  runner: cpu
  precision: fp32
  framework: vllm
  multinode: false
  srt-recipe-dir: smol
  scenarios:
    fixed-seq-len:
    - isl: 32
      osl: 8
      search-space:
      - { tp: 1, conc-start: 1, conc-end: 4, srt-recipe: vllm-cpu.yaml }

# Needs `pip install vllm==0.26.0`. On another card, change the runner or pass --substitute.
smol-bf16-h100-vllm:
  image: pypi:vllm==0.26.0
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smol
  runner: h100
  precision: bf16
  framework: vllm
  multinode: false
  srt-recipe-dir: smol
  scenarios:
    fixed-seq-len:
    - isl: 256
      osl: 128
      search-space:
      - { tp: 1, conc-list: [1, 4, 16, 64, 256], srt-recipe: vllm-gpu.yaml }
