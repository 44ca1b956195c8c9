# Settings for gcomputed --config. Every key is optional, and each line shows its default or, for a
# path, an example. Sizes are such as 256MiB or 1.5GiB. docs/operations.md explains them.

#socket: /run/gcompute/gcompute.sock
#cache_dir: /var/cache/gcompute
#state_dir: /var/lib/gcompute
#log_level: info
#idle_exit_s: 0

#queues: 4
#step_us: auto
#max_jobs: 16384
#max_connections: 4096

#memory_budget: auto
#pool_size: auto
#region_limit: auto
#programs: 512
