base:
  schema: 2
  engine: vllm
  roles:
    agg:
      args:
        dtype: float32
        max-model-len: 512
        max-num-seqs: 2
        enforce-eager: true
        no-enable-prefix-caching: true
        kv-cache-memory-bytes: 256M
      env:
        VLLM_TARGET_DEVICE: cpu
        VLLM_CPU_OMP_THREADS_BIND: nobind
        VLLM_ENABLE_V1_MULTIPROCESSING: '0'
        OMP_NUM_THREADS: '1'
        TORCH_COMPILE_DISABLE: '1'

zip_override_low:
  benchmark:
    env:
      CONC: ['1', '2']

override_c4:
  roles:
    agg:
      args:
        max-num-seqs: 4
  benchmark:
    env:
      CONC: '4'
