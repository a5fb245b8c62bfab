#!/bin/bash
# One run on Slurm, from an environment that has synthgrid and that every node can see:
#   sbatch [--gpus-per-node=N] examples/slurm.sh spec.yaml --out results
#SBATCH --job-name=synthgrid
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --no-kill
#SBATCH --requeue
set -euo pipefail
umask 077

# The token travels in the environment, since other users can read a command line.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token
export RAY_USAGE_STATS_ENABLED=0 RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=1
export HEAD=$SLURMD_NODENAME PORT=6379

await_head() {
    for _ in {1..60}; do
        ray health-check --address="$HEAD:$PORT" &>/dev/null && return
        sleep 2
    done
    echo "Ray did not start on $HEAD. Its messages are above." >&2
    return 1
}

serve() {
    # Ray opens its own folder, which holds logs and spilled data, to every user.
    private=$(mktemp -d /tmp/ray-XXXXXX) || exit
    trap 'rm -rf "$private"' EXIT
    trap exit TERM
    local cores=$SLURM_CPUS_ON_NODE role=(--address="$HEAD:$PORT")
    if [[ $SLURMD_NODENAME == "$HEAD" ]]; then
        cores=$((cores > 2 ? cores - 2 : 1))  # The rest are for the driver and Ray.
        role=(--head --port="$PORT" --include-dashboard=false)
    else
        await_head || exit
    fi
    ray start "${role[@]}" --num-cpus="$cores" --num-gpus="${SLURM_GPUS_ON_NODE:-0}" \
        --temp-dir="$private/r" --block
}
export -f await_head serve

# This signal reaches the steps and not this script, so each node can clear its folder.
trap 'scancel --signal=TERM "$SLURM_JOB_ID"; wait' EXIT
# A step for each node, so that a lost node ends only its own.
for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do
    srun --nodes=1 --ntasks=1 --nodelist="$node" --cpu-bind=none bash -c serve &
done
await_head
synthgrid run "$@" --address "$HEAD:$PORT"
