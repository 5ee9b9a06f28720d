# govern works out the change itself. With a file filter, a commit that only deletes files would skip it.
- id: govern
  name: govern check
  description: Check benchmark configs, their changelog and their waivers.
  entry: govern check --staged
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]
  minimum_pre_commit_version: "3.2.0"
