"""Opens the model and the data, checks that they agree, and processes one chunk of queries."""

from lime_cli.job.opening import open_job
from lime_cli.job.work import Job

__all__ = ["Job", "open_job"]
