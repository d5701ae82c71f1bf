"""Fit house prices with ParameterServerStrategy. It is plain TensorFlow: the cluster comes from TF_CONFIG."""

import sys

import numpy as np
import tensorflow as tf

EPOCHS, STEPS, BATCH = 5, 30, 64

data_path, checkpoint_path = sys.argv[1:]
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, protocol="grpc").join()

strategy = tf.distribute.ParameterServerStrategy(resolver)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
houses = np.loadtxt(data_path, delimiter=",", skiprows=1, dtype=np.float32)
with strategy.scope():
    weights, bias = tf.Variable(tf.zeros(houses.shape[1] - 1)), tf.Variable(0.0)


def descend(batch: tf.Tensor) -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.linalg.matvec(batch[:, :-1], weights) + bias - batch[:, -1]))
    for variable, gradient in zip((weights, bias), tape.gradient(loss, (weights, bias))):
        variable.assign_sub(0.02 * gradient)
    return loss


@tf.function
def step(batches: tf.data.Iterator) -> tf.Tensor:
    return strategy.reduce("MEAN", strategy.run(descend, args=(next(batches),)), axis=None)


@tf.function
def dataset() -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices(houses).shuffle(len(houses)).repeat().batch(BATCH)


batches = iter(coordinator.create_per_worker_dataset(dataset))
for epoch in range(EPOCHS):
    losses = coordinator.fetch([coordinator.schedule(step, args=(batches,)) for _ in range(STEPS)])
    print(f"epoch {epoch} loss {np.mean(losses):.4f}")

# Written from here, since the parameter server's disk is not the chief's.
on_the_chief = tf.train.CheckpointOptions(experimental_io_device="/job:chief")
tf.train.Checkpoint(weights=weights, bias=bias).save(f"{checkpoint_path}/houses", on_the_chief)
