"""Running a job in chunks: on all cores or on a cluster, with checkpoints.

A worker process imports this package before it can notice that its parent has gone, so it stays light.
"""

from lime_cli.batch.sizes import worker_count

__all__ = ["worker_count"]
