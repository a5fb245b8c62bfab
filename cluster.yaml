# A Ray cluster on AWS for `ray up`. Fill in each REPLACE; docs/clusters.md gives the steps.
cluster_name: synthgrid
auth_mode: token
max_workers: 40
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false  # A stopped node would keep its disk, with any patient rows on it.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs the driver, and no cells.
    node_config:
      InstanceType: m6i.2xlarge
      # Only the head reads data and writes results, so only it has a role.
      IamInstanceProfile: {Name: REPLACE-head-profile}
      <<: &every_node
        ImageId: ami-REPLACE  # Ubuntu 22.04 on x86-64, with pip and NVIDIA's driver.
        SubnetIds: [subnet-REPLACE]
        # Without one, Ray makes a group that opens SSH to the world.
        SecurityGroupIds: [sg-REPLACE]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  cpu:
    min_workers: 1
    max_workers: 32
    resources: {CPU: 64}
    node_config:
      InstanceType: m6i.16xlarge
      InstanceMarketOptions: {MarketType: spot}  # Leave it out for on-demand nodes.
      <<: *every_node
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      <<: *every_node

# The wheel and the pins, never the checkout: it may hold patient files.
file_mounts:
  ~/install/synthgrid-0.1.0-py3-none-any.whl: dist/synthgrid-0.1.0-py3-none-any.whl
  ~/install/constraints.txt: constraints.txt
cluster_synced_files: []

# Each list replaces a default of Ray's, which would install a nightly build and open the dashboard.
setup_commands:
  - test -d ~/venv || python3 -m pip install --user uv==0.13.8
  - test -d ~/venv || ~/.local/bin/uv venv --python 3.14.8 ~/venv
  - >-
    ~/.local/bin/uv pip install --python ~/venv --constraint ~/install/constraints.txt
    --reinstall-package synthgrid "ray[default]==2.61.0" boto3
    "$HOME/install/synthgrid-0.1.0-py3-none-any.whl[boosters,s3]"
  - grep -q venv/bin/activate ~/.bashrc || echo 'source ~/venv/bin/activate' >> ~/.bashrc
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats

# The variable hides a node's GPUs from the cells that did not ask for one.
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=1
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
