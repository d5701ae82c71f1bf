"""Fit a small network. Each process draws its own data, and all apply the mean of their gradients."""

import hashlib
import os

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

EPOCHS, STEPS, BATCH, RATE = 5, 100, 64, 0.05

# JAX finds the coordinator by itself, but reads no variable for these two.
jax.distributed.initialize(
    num_processes=int(os.environ["JAX_NUM_PROCESSES"]), process_id=int(os.environ["JAX_PROCESS_ID"])
)
rank = jax.process_index()
mesh = jax.sharding.Mesh(jax.devices(), ("data",))
shared, split = PartitionSpec(), PartitionSpec("data")


def loss_of(weights: list[jax.Array], inputs: jax.Array) -> jax.Array:
    predicted = jnp.tanh(inputs @ weights[0]) @ weights[1]
    own = jnp.mean((predicted - jnp.sin(inputs).sum(axis=1)) ** 2)
    return jax.lax.pmean(own, "data")


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=(shared, split), out_specs=shared)
def step(weights: list[jax.Array], inputs: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
    return [weight - RATE * gradient for weight, gradient in zip(weights, gradients)], loss


same_everywhere = np.random.default_rng(0)
weights = [same_everywhere.normal(0, 0.1, shape).astype("float32") for shape in ((8, 32), (32,))]
own_data = np.random.default_rng(1 + rank)
for epoch in range(EPOCHS):
    losses = []
    for _ in range(STEPS):
        batch = own_data.normal(size=(BATCH * jax.local_device_count(), 8)).astype("float32")
        weights, loss = step(weights, jax.make_array_from_process_local_data(NamedSharding(mesh, split), batch))
        losses.append(float(loss))
    print(f"rank {rank} of {jax.process_count()}: epoch {epoch} loss {np.mean(losses):.4f}")

digest = hashlib.sha256(b"".join(np.asarray(weight).tobytes() for weight in weights))
print(f"rank {rank} has the weights {digest.hexdigest()[:16]}")
