"""Runs keras_step.py under TensorFlow's MirroredStrategy, with one logical CPU for each core.

It takes the same arguments, and needs that file on PYTHONPATH.
"""

import os

import keras
import keras_step
import tensorflow as tf


def compile_for_single_steps(model: keras.Model, *args: object, **options: object) -> None:
    """Under a strategy, TensorFlow fails on steps_per_execution."""
    usual_compile(model, *args, **{**options, "steps_per_execution": 1})


usual_compile = keras.Model.compile


def main() -> None:
    keras.Model.compile = compile_for_single_steps
    cores = len(os.sched_getaffinity(0))
    (processor,) = tf.config.list_physical_devices("CPU")
    parts = [tf.config.LogicalDeviceConfiguration()] * cores
    tf.config.set_logical_device_configuration(processor, parts)
    with tf.distribute.MirroredStrategy([f"CPU:{i}" for i in range(cores)]).scope():
        keras_step.main()


if __name__ == "__main__":
    main()
