usage:
  mandatory-flags:
    desc: >-
      Run inside the environment of environment.yml. A study with real endpoints prints a quote and
      stops until it is given `--config max_usd=DOLLARS`.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: false
