"""A two-node Ray cluster. It prints its address, obeys lines of input, and ends with the input.

`kill` kills the second node. `serve` starts a server for `ray://`, and prints that address.
"""

import socket
import sys

from ray.cluster_utils import Cluster
from ray.util.client.server.server import create_ray_handler, serve

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 * 2**20}
# By default Ray takes half a minute to give a silent node up.
IMPATIENT = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 3}

cluster = Cluster()
try:
    cluster.add_node(**NODE, include_dashboard=False, no_monitor=True, _system_config=IMPATIENT)
    second = cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    for line in sys.stdin:
        if line == "kill\n":
            cluster.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
        else:
            # A head's own server is a proxy that forks for each client, which fails now and then. This one doesn't.
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            server = serve("127.0.0.1", port, create_ray_handler(cluster.address, None))
            print(f"ray://127.0.0.1:{port}", flush=True)
finally:
    cluster.shutdown()
