"""What bench/csv.cpp does, with pandas. Only read_csv is timed, and not the making of arrays."""

import sys
import time

import pandas


def main() -> None:
    mode, path, label, *categorical = sys.argv[1:]
    types = dict.fromkeys(categorical, "category")
    start = time.process_time()
    if mode == "load":
        frames = [pandas.read_csv(path, dtype=types)]
    else:
        frames = pandas.read_csv(path, dtype=types, chunksize=4096)
    rows, seconds, total = 0, 0.0, 0.0
    for frame in frames:
        seconds += time.process_time() - start
        features = frame.dropna().drop(columns=[label, *categorical]).to_numpy("float32")
        rows += len(features)
        total += features.sum(dtype="float64")
        start = time.process_time()
    print(rows, seconds, total)


if __name__ == "__main__":
    main()
