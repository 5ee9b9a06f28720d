# `args` are the flags of `vllm serve`. Each override is laid over `base`.
base:
  schema: 2
  engine: vllm
  roles:
    agg:
      args:
        max-model-len: 512
        no-enable-prefix-caching: true

override_gpu:
  roles:
    agg:
      args: { dtype: bfloat16, max-num-seqs: 16 }

override_gpu_busy:
  roles:
    agg:
      args: { dtype: bfloat16, max-num-seqs: 256 }

override_cpu:
  roles:
    agg:
      args: { dtype: float32, max-num-seqs: 4, enforce-eager: true, kv-cache-memory-bytes: 256M }
      env:
        VLLM_TARGET_DEVICE: cpu
        VLLM_CPU_OMP_THREADS_BIND: nobind
        VLLM_ENABLE_V1_MULTIPROCESSING: '0'
        TORCH_COMPILE_DISABLE: '1'
