base:
  schema: 2
  engine: vllm
  roles:
    agg:
      args:
        dtype: bfloat16
        max-model-len: 2048
        max-num-seqs: 64
        gpu-memory-utilization: 0.3
        no-enable-prefix-caching: true
      env:
        # Both would compile kernels at start, which needs the CUDA toolkit on the host.
        VLLM_USE_FLASHINFER_SAMPLER: '0'
        VLLM_USE_DEEP_GEMM: '0'
        NCCL_SOCKET_IFNAME: lo

zip_override_low:
  benchmark:
    env:
      CONC: ['1', '4', '16', '64']

override_c256:
  roles:
    agg:
      args:
        max-num-seqs: 256
  benchmark:
    env:
      CONC: '256'
