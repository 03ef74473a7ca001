#!/bin/bash
# A study on several SLURM nodes, which goes on after its time limit or a preemption. Submit it from
# a shared folder, with amcstudy on the PATH. Its arguments are those of `amcstudy run`:
#   sbatch slurm.sbatch study.yaml
#SBATCH --job-name=amcstudy
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

# Nodes may be shared, so this Ray has a token, ports and a folder of its own. `ray stop` is never
# called, since it ends every Ray process that it may signal. SLURM ends those of this job.
RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex())')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_TMPDIR=/tmp/amc-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
# With usage statistics off, Ray still reports that they are off, so that report goes to a closed port.
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
port=$(python3 -c 'import socket; print(socket.create_server(("", 0)).getsockname()[1])')
export RAY_ADDRESS=$HOSTNAME:$port

# Ray would count the memory of the whole node. A fifth is left for its object store and the driver.
bytes=$((SLURM_MEM_PER_NODE * 1024 * 1024))
node=(
  --block --num-cpus="$SLURM_CPUS_PER_TASK"
  --memory=$((bytes * 8 / 10)) --object-store-memory=$((bytes / 10))
  --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
)
step=(srun --overlap --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
  ray start --head --port="$port" --include-dashboard=false "${node[@]}" &
head=$!
until ray health-check 2> /dev/null; do
  kill -0 $head || exit 1
  sleep 1
done
if ((others = SLURM_JOB_NUM_NODES - 1)); then
  "${step[@]}" --nodes=$others --ntasks=$others --exclude="$SLURMD_NODENAME" \
    ray start --address="$RAY_ADDRESS" "${node[@]}" &
fi

amcstudy run "$@" &
driver=$!
# Two minutes before the limit, the study is stopped and the job goes back into the queue.
trap 'kill $driver; wait $driver || scontrol requeue "$SLURM_JOB_ID"; exit' USR1
wait $driver
