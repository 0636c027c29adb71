"""Exits with 0 while this container's own worker has a heartbeat. `status` accepts any worker."""

import os
import socket
import sys

import psycopg

with psycopg.connect(os.environ["POLARWATCH_DATABASE"], connect_timeout=5) as db:
    mine = "SELECT FROM polarwatch.workers WHERE alive AND split_part(worker, ':', 1) = %s"
    sys.exit(0 if db.execute(mine, [socket.gethostname()]).rowcount else 1)
