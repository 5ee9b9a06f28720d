base:
  schema: 2
  engine: transformers
  roles:
    agg:
      args:
        device: cpu
        dtype: float32
        continuous-batching: true
        cb-block-size: 32
        cb-num-blocks: 128
        cb-max-batch-tokens: 32
      env:
        OMP_NUM_THREADS: '1'
  benchmark:
    num_prompts_mult: 3
    num_warmup_mult: 1

zip_override_low:
  benchmark:
    env:
      CONC: ['1', '2']

override_c4:
  roles:
    agg:
      args:
        # Far too low, on purpose: examples/demo.sh retunes it.
        cb-max-batch-tokens: 2
  benchmark:
    env:
      CONC: '4'
