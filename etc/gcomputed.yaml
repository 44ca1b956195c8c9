# Settings for gcomputed --config. Every key is optional, and each line shows its default or, for a
# path or a group, an example. Sizes are such as 256MiB or 1.5GiB. operations.md explains them.

#socket: /run/gcompute/gcompute.sock
#socket_group: gcompute
#cache_dir: /var/cache/gcompute
#state_dir: /var/lib/gcompute
#log_level: info
#idle_exit_s: 0

#queues: 4
#step_us: auto
#spin_us: auto
#hang_timeout_s: 120
#max_jobs: 16384
#max_connections: 4096
#message_limit: 4GiB

#memory_budget: auto
#pool_size: auto
#spill_limit: auto
#user_quota: auto
#region_limit: auto
#region_quota: auto

#programs: 512
#cache_size: 1GiB
#cache_programs: true
#measure_ceilings: true
#vendor_paths: true
