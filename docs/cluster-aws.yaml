# An autoscaling cluster on AWS: a head that stays, and spot GPU workers that come and go.
# NOT RUN on AWS: docs/cluster.md says how this file is checked. It starts machines that cost money.
#
# From the checkout's root, with boto3 installed and the image filled in:
#   ray up docs/cluster-aws.yaml
cluster_name: amcstudy-aws
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

auth_mode: token

head_node_type: head
available_node_types:
  head:
    # The records are here, so the head is no spot machine, and it takes no runs.
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.xlarge
      ImageId: &image IMAGE_ID      # fill in: Ubuntu 24.04 with NVIDIA drivers, in your region
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}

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
  - sudo apt-get -o DPkg::Lock::Timeout=300 update
  - sudo apt-get -o DPkg::Lock::Timeout=300 install -y python3-venv
  - python3 -m venv ~/amcstudy/.venv
  - ~/amcstudy/.venv/bin/pip install --quiet -c ~/amcstudy/constraints.txt -e ~/amcstudy
  - grep -qs amcstudy/.venv ~/.bashrc || echo 'export PATH=~/amcstudy/.venv/bin:$PATH' >> ~/.bashrc

head_setup_commands:
  - ~/amcstudy/.venv/bin/pip install --quiet boto3

# These replace Ray's own, which open the dashboard on 0.0.0.0. The older autoscaler is the tested one.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_enable_autoscaler_v2=0
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    ray start --head --port=6379 --include-dashboard=false --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
