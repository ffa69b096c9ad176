# snakemake --profile profiles/slurm
# Collection stays on the machine where this is typed. The nodes need its file system, and no key.
executor: slurm
jobs: 50
local-cores: 2
latency-wait: 60
default-resources:
  mem_mb: 4000
  runtime: 20
  # slurm_account: my-account
  # slurm_partition: my-partition
