"""Times the decoders across sizes, to find discontinuities that the operation count does not explain.

    python3 tests/bench/sizes.py build [squares] [edges]

`squares` prints the microseconds of a trial on n x n systems of 16-QAM. `edges` takes the two sizes on either
side of each boundary between implementations. It prints the ratio of their times, larger to smaller,
divided by the growth of inputs² x (inputs + outputs).
"""

from timing import run_benchmarks

SQUARE_SIZES = [3, 9, 17, 32, 33, 64, 161, 256, 257, 600]
MODELS = {
    "gaussian": {},
    "real": dict(prior="pam4"),
    "sign": dict(channel="sign"),
    "unequal powers": dict(power_spread_db=10),
    "wbes": dict(matrix="wbes"),
    "haar": dict(matrix="haar", condition=3),
    "binary": dict(matrix="binary"),
    "real binary": dict(matrix="binary", prior="pam4"),
    "kronecker": dict(matrix="kronecker", output_correlation=0.5),
}
# Boundary -> [(model, (outputs, inputs) below it, (outputs, inputs) above it)].
METHOD_BOUNDARIES = {
    "tile size": [("gaussian", (2, 2), (3, 3)), ("real", (8, 8), (9, 9))],
    "group size limit": [
        (model, *sizes)
        for sizes in [((32, 32), (33, 33)), ((256, 4), (257, 4)), ((256, 32), (257, 32))]
        for model in MODELS
    ],
    "Gram-Schmidt limit": [("wbes", (300, 16), (300, 17))],
    "amp lazy threshold": [
        ("gaussian", (90, 90), (91, 91)),
        ("real", (128, 128), (129, 129)),
        ("sign", (128, 128), (129, 129)),
    ],
    "lmmse SIMD limit": [
        ("gaussian", (112, 112), (113, 113)),
        ("real", (224, 224), (225, 225)),
        ("binary", (4, 40), (4, 41)),
        ("real binary", (40, 144), (40, 145)),
        ("unequal powers", (40, 112), (40, 113)),
    ],
    "SIMD limit": [
        ("gaussian", (256, 256), (257, 257)),
        ("kronecker", (256, 256), (257, 257)),
        ("real", (512, 512), (513, 513)),
        ("gaussian", (2048, 64), (2049, 64)),
        ("gaussian", (16384, 8), (16385, 8)),
    ],
}
DECODERS = {
    "zf": {},
    "lmmse": {},
    "mmse_sic": {},
    "ep": dict(iterations=10, damping=0.9, tolerance=0),
    "turbo": dict(iterations=10, tolerance=0),
    "amp": dict(iterations=10, tolerance=0),
    "tap": dict(iterations=10, tolerance=0),
    "lasso": dict(iterations=10, tolerance=0, prior="bernoulli_gaussian", sparsity=0.2),
}


def estimate_operation_count(outputs, inputs):
    return inputs**2 * (inputs + outputs)


def measure_microseconds(runner, decoder, model, size):
    """NaN where the decoder would reject the job."""
    outputs, inputs = size
    job = dict(matrix="gaussian", prior="qam16", outputs=outputs, inputs=inputs, snr_db=20, decoder=decoder)
    needs_additive_noise = model == "sign" and decoder in ("zf", "mmse_sic", "lasso")
    too_many_inputs = inputs > {"zf": outputs, "mmse_sic": 512}.get(decoder, inputs)
    if needs_additive_noise or too_many_inputs:
        return float("nan")
    return 1e6 * runner.measure_trial_seconds(job | MODELS[model] | DECODERS[decoder])


def benchmark_square_sizes(runner):
    print("size" + "".join(f"{decoder:>12}" for decoder in DECODERS))
    for n in SQUARE_SIZES:
        times = [measure_microseconds(runner, decoder, "gaussian", (n, n)) for decoder in DECODERS]
        print(f"{n:4}" + "".join(f"{time:12.2f}" for time in times), flush=True)


def benchmark_method_boundaries(runner):
    print(" " * 50 + "".join(f"{decoder:>10}" for decoder in DECODERS))
    for name, pairs in METHOD_BOUNDARIES.items():
        for model, small, large in pairs:
            ratios = [
                measure_microseconds(runner, decoder, model, large)
                / measure_microseconds(runner, decoder, model, small)
                * (estimate_operation_count(*small) / estimate_operation_count(*large))
                for decoder in DECODERS
            ]
            label = f"{name:20}{model:16}{large[0]}x{large[1]}"
            print(f"{label:50}" + "".join(f"{step:10.1f}" for step in ratios), flush=True)


if __name__ == "__main__":
    run_benchmarks(__doc__, {"squares": benchmark_square_sizes, "edges": benchmark_method_boundaries})
