# A Ray cluster on machines that you can reach by ssh. Fill in the three values marked below, then,
# from this folder: ray up cluster.yaml. docs/cluster.md has the whole walk.
#
# Every machine needs rsync, and a python3 of one and the same version, 3.11 or later, with venv.
cluster_name: amcstudy

provider:
  type: local
  head_ip: HEAD_ADDRESS             # fill in
  worker_ips: [WORKER_ADDRESS]      # fill in; one or more

auth:
  ssh_user: USER                    # fill in
  # The head logs in to the workers. Unless it can do so already, name a key made for this cluster;
  # Ray copies it to the head.
  # ssh_private_key: ~/.ssh/amcstudy

auth_mode: token

# Named one by one, because Ray reads every file under a mount, and the checkout also holds .venv
# and results.
file_mounts:
  ~/amcstudy/amccore: amccore
  ~/amcstudy/search_spaces: search_spaces
  ~/amcstudy/study: study
  ~/amcstudy/dashboards: dashboards
  ~/amcstudy/pyproject.toml: pyproject.toml
  ~/amcstudy/constraints.txt: constraints.txt
  ~/amcstudy/README.md: README.md
rsync_exclude: [__pycache__]

setup_commands:
  - python3 -m venv ~/amcstudy/.venv
  - ~/amcstudy/.venv/bin/pip install --quiet -c ~/amcstudy/constraints.txt -e ~/amcstudy
  # `ray exec` and `ray down` look for amcstudy and ray on the PATH.
  - grep -qs amcstudy/.venv ~/.bashrc || echo 'export PATH=~/amcstudy/.venv/bin:$PATH' >> ~/.bashrc

# Ray's newer autoscaler never starts the workers of a local provider. With usage statistics off, Ray
# still reports that they are off, so that report is sent to a closed port.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    ray start --head --port=6379 --include-dashboard=false --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
