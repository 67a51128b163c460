"""Runs keras_step.py under TensorFlow's MirroredStrategy, with one logical CPU for each core.

It takes the same arguments, and needs that file on PYTHONPATH.
"""

import os

import keras_step
import tensorflow as tf


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    (processor,) = tf.config.list_physical_devices("CPU")
    parts = [tf.config.LogicalDeviceConfiguration()] * cores
    tf.config.set_logical_device_configuration(processor, parts)
    with tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(cores)]).scope():
        keras_step.main()


if __name__ == "__main__":
    main()
