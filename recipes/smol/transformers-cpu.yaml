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

zip_override_low:
  benchmark:
    env:
      CONC: ['1', '2']

override_c4:
  roles:
    agg:
      args:
        cb-max-batch-tokens: 16
  benchmark:
    env:
      CONC: '4'
