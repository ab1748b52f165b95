#!/bin/sh
# Drains this node when gpuwhy finds a fault, and resumes it when the fault is gone.
# It leaves alone a node that anyone else took out. In slurm.conf:
#
#   HealthCheckProgram=/usr/local/sbin/health-check.sh
#   HealthCheckInterval=300

# slurmd passes on almost no environment.
PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
GPUWHY=${GPUWHY:-gpuwhy}
node=${SLURMD_NODENAME:-$(hostname -s)}

reason=$(sinfo --noheader --Node --nodes="$node" --format=%E) || exit 0
case $reason in
  none*) ours=no ;;
  gpuwhy:*) ours=yes ;;
  *) exit 0 ;;
esac

report=$(NO_COLOR=1 "$GPUWHY" probe --health 2>&1)
case $? in
  0) [ $ours = no ] || scontrol update NodeName="$node" State=RESUME; exit ;;
  # A program that crashes exits with 1 too.
  1) [ "${report#fail }" != "$report" ] || exit 1 ;;
  # No GPU is a fault only where Slurm expects one.
  3) sinfo --noheader --Node --nodes="$node" --format=%G | grep -q gpu || exit 0 ;;
  # A broken check must not drain a cluster.
  *) echo "gpuwhy: $report" >&2; exit 1 ;;
esac

# The first line is the verdict, then the cause.
cause=$(printf '%s\n' "$report" | sed -n '1s/^[a-z]* *//p' | tr -d '"' | cut -c 1-200)
scontrol update NodeName="$node" State=DRAIN Reason="gpuwhy: $cause"
