"""A two-node Ray cluster. Prints its address, kills the second node at a line of input, and ends with the input.

The head's server for `ray://` listens at the head's own address, on the port that is printed after it.
"""

import socket
import sys

from ray.cluster_utils import Cluster

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 * 2**20}
# By default Ray takes half a minute to give a silent node up.
IMPATIENT = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 3}

with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]
cluster = Cluster()
try:
    cluster.add_node(
        **NODE, include_dashboard=False, no_monitor=True, _system_config=IMPATIENT, ray_client_server_port=port
    )
    second = cluster.add_node(**NODE)
    print(cluster.address, port, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        print("killed", flush=True)
finally:
    cluster.shutdown()
