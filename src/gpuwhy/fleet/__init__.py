"""Many machines: saved files, Slurm, pdsh and Kubernetes."""
