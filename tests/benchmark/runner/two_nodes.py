"""A two-node Ray cluster. Prints its address, kills the second node at a line of input, and ends with the input."""

import sys

from ray.cluster_utils import Cluster

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "object_store_memory": 80 * 2**20}
# By default Ray takes half a minute to give a silent node up.
IMPATIENT = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 3}

cluster = Cluster()
try:
    cluster.add_node(**NODE, include_dashboard=False, no_monitor=True, _system_config=IMPATIENT)
    second = cluster.add_node(**NODE)
    print(cluster.address, flush=True)
    for _ in sys.stdin:
        cluster.remove_node(second, allow_graceful=False)
        print("killed", flush=True)
finally:
    cluster.shutdown()
