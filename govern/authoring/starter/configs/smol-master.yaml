# `pypi:` pins the engine on the host's PATH. For a container, write an image such as vllm/vllm-openai:v0.26.0.
# The runner's first word must be the host's GPU family, or `cpu`.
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
      - { tp: 1, conc-list: [1, 4, 16], srt-recipe: "vllm.yaml:override_gpu" }
      - { tp: 1, conc-list: [64, 256], srt-recipe: "vllm.yaml:override_gpu_busy" }

# For a CPU build of vLLM.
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
      - { tp: 1, conc-list: [1, 2, 4], srt-recipe: "vllm.yaml:override_cpu" }
