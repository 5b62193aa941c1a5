"""Matrices and singular values, in the formats that other programs write."""

import io
import resource
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

KEYS = {"prior": "gaussian", "decoder": "lmmse", "snr_db": 10, "trials": 6, "arithmetic": "double"}
REAL, IMAGINARY = np.random.default_rng(1).integers(-9, 9, (2, 3, 4, 6))
COMPLEX_BATCH = REAL + 1j * IMAGINARY


def to_matlab_order(array):
    """MATLAB and Octave index the matrices of a batch by the last axis."""
    return np.moveaxis(array, 0, -1) if array.ndim == 3 else array


def to_hdf5_layout(array):
    """MATLAB and Octave are column-major, so the axes are reversed in HDF5."""
    stored = to_matlab_order(array).T
    if np.iscomplexobj(stored):
        return np.rec.fromarrays([stored.real, stored.imag], names=["real", "imag"])
    return stored


def save_h5py(path, array):
    with h5py.File(path, "w") as file:
        file["codes/H"] = array


def save_v73(path, array, kind="double", **attributes):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("H", data=to_hdf5_layout(array), compression="gzip")
        file["H"].attrs.update(MATLAB_class=np.bytes_(kind), **attributes)


def save_v73_sparse(path, array):
    sparse = scipy.sparse.csc_matrix(array)
    with h5py.File(path, "w", userblock_size=512) as file:
        group = file.create_group("H")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(len(array)))
        group.update(
            data=to_hdf5_layout(sparse.data), ir=sparse.indices.astype("u8"), jc=sparse.indptr.astype("u8")
        )


def save_octave(path, array, kind="matrix"):
    with h5py.File(path, "w") as file:
        file.create_group("H").attrs["OCTAVE_NEW_FORMAT"] = np.uint8(1)
        file["H/type"] = np.bytes_(kind)
        if kind == "matrix":
            file["H/value"] = to_hdf5_layout(array)
        else:
            sparse = scipy.sparse.csc_matrix(array)
            parts = {"data": to_hdf5_layout(sparse.data), "ridx": sparse.indices, "cidx": sparse.indptr}
            file.create_group("H/value").update(nr=len(array), **{k: v[:, None] for k, v in parts.items()})


def make_path_writer(write):
    """NumPy would add its own suffix to a path."""

    def save(path, array):
        with open(path, "wb") as file:
            write(file, array)

    return save


WRITERS = {
    "h5py": save_h5py,
    "v5": make_path_writer(
        lambda file, array: scipy.io.savemat(file, {"H": to_matlab_order(array), "snr": 3, "note": "ab"})
    ),
    "v7": make_path_writer(
        lambda file, array: scipy.io.savemat(file, {"H": to_matlab_order(array)}, do_compression=True)
    ),
    "v73": save_v73,
    "octave": save_octave,
    "npy": make_path_writer(np.save),
    "npy_fortran": make_path_writer(lambda file, array: np.save(file, np.asfortranarray(array))),
    "npy_swapped": make_path_writer(
        lambda file, array: np.save(file, array.astype(array.dtype.newbyteorder()))
    ),
    "npz": make_path_writer(lambda file, array: np.savez(file, H=array)),
    "npz_packed": make_path_writer(lambda file, array: np.savez_compressed(file, H=np.asfortranarray(array))),
}
MATRIX_WRITERS = WRITERS | {
    "v5_sparse": make_path_writer(
        lambda file, array: scipy.io.savemat(file, {"H": scipy.sparse.csc_matrix(array)})
    ),
    "v73_sparse": save_v73_sparse,
    "octave_sparse": lambda path, array: save_octave(path, array, "sparse matrix"),
    "text": np.savetxt,
    "csv": lambda path, array: np.savetxt(path, array, delimiter=",", header="a,b,c,d,e,f", comments=""),
}


def run_with_matrix_files(haarvest, names, *overrides):
    haarvest("run", haarvest.write_job(matrix_file=names, **KEYS), "--overwrite", *overrides)
    return haarvest.load_results()


def assert_equal_mse(results):
    """Random streams are seeded from the values read, so any read error would change the MSE."""
    mse = results.mse.to_series().to_dict()
    assert mse == pytest.approx(dict.fromkeys(mse, results.mse[0].item()), rel=1e-9)


def read_first_trial_matrix(haarvest, name):
    haarvest("replay", "job.h5", f"matrix_file={name}", "--trial", 0, "-o", "trial.h5")
    with h5py.File(haarvest.directory / "trial.h5") as trial:
        return trial["H"][()]


def get_rejection_message(haarvest, name, **options):
    return haarvest("run", haarvest.write_job(matrix_file=name, **KEYS), expected_status=2, **options).stderr


@pytest.mark.parametrize(
    "array",
    [COMPLEX_BATCH, REAL.astype("i2"), COMPLEX_BATCH[0].astype("c8"), REAL[0].astype("f4"), REAL[0] > 0],
    ids=lambda a: a.dtype.name,
)
def test_all_formats_give_same_result(haarvest, array):
    writers = WRITERS if array.ndim == 3 else MATRIX_WRITERS
    for name, save in writers.items():
        save(haarvest.directory / name, array)

    assert_equal_mse(run_with_matrix_files(haarvest, list(writers)))
    actual = read_first_trial_matrix(haarvest, "h5py")
    candidates = array.reshape(-1, 4, 6).astype(complex)
    assert any(
        np.allclose(actual / np.linalg.norm(actual), matrix / np.linalg.norm(matrix)) for matrix in candidates
    )


def test_reads_every_numeric_dtype(haarvest):
    names = []
    for dtype in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"):
        for writer in ("npy", "h5py") if dtype == "f2" else ("npy", "h5py", "v7"):
            names.append(f"{dtype}.{writer}")
            WRITERS[writer](haarvest.directory / names[-1], (REAL[0] + 9).astype(dtype))
    assert_equal_mse(run_with_matrix_files(haarvest, names))


def test_reads_singular_values_from_every_format(haarvest):
    for name, save in WRITERS.items():
        save(haarvest.directory / name, np.array([[4, 2, 0.5]]))
    np.savez(haarvest.directory / "svd.npz", u=np.eye(3), s=[4, 2, 0.5])
    (haarvest.directory / "text").write_text("4 2 0.5")
    names = ["text", "svd.npz:s", *WRITERS]
    haarvest("run", haarvest.write_job(matrix="haar", singular_values=names, size="6x6", **KEYS))
    assert_equal_mse(haarvest.load_results())


def test_selects_array_by_name(haarvest):
    arrays = {"G": COMPLEX_BATCH[1], "H": REAL[0], "note": "hall"}
    np.savez(haarvest.directory / "all.npz", **arrays)
    scipy.io.savemat(haarvest.directory / "all.mat", arrays)
    with h5py.File(haarvest.directory / "all.h5", "w") as file:
        file.update(arrays, link=h5py.SoftLink("/H"))
    # A path to Octave's own dataset reads it as it is stored.
    save_octave(haarvest.directory / "octave.h5", REAL[0].T)

    for name in ("all.npz", "all.mat", "all.h5", "all.mat:Q"):
        message = get_rejection_message(haarvest, name)
        assert all(line in message for line in ('"G": 4 x 6, complex\n', '"H": 4 x 6\n', '"note": text'))
    names = ["all.npz:H", "all.mat:H", "all.mat:/H", "all.h5:H", "all.h5:/link", "octave.h5:/H/value"]
    assert_equal_mse(run_with_matrix_files(haarvest, names))


def save_mislabeled_logical(path, array):
    """As in Octave's sparse logical matrices, the array is flagged as logical but holds other values."""
    WRITERS["v5"](path, array)
    path.write_bytes(path.read_bytes().replace(array.tobytes("F"), bytes(range(array.size))))


def save_zip(path, _):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/workbook.xml", "")


@pytest.mark.parametrize(
    ("save", "contents", "expected_message"),
    [
        (save_h5py, np.ones(24), "a list of 24"),
        (save_h5py, np.ones((2, 2, 2, 2)), "2 x 2 x 2 x 2"),
        (save_h5py, np.ones((0, 4, 6)), "empty (0 x 4 x 6)"),
        (save_h5py, np.zeros((4, 6)), "`matrix_file`"),
        (
            save_h5py,
            np.where(np.arange(48).reshape(2, 4, 6) == 32, np.nan, 1),
            "1 has NaN in row 1, column 2",
        ),
        (save_h5py, np.full((4, 6), b"a"), "but text"),
        (lambda path, array: save_v73(path, array, "char"), np.full((2, 6), 97, "u2"), "but text"),
        (lambda path, array: save_v73(path, array, "datetime"), np.ones((6, 1), "u4"), '"datetime"'),
        (lambda path, array: save_v73(path, array, MATLAB_empty=1), np.ones((1, 2), "u8"), "but empty"),
        (WRITERS["v7"], np.array([REAL[0], 1], dtype=object), "cell array"),
        (save_mislabeled_logical, np.eye(4, 6, dtype=bool), "double(H)"),
        (WRITERS["npy"], np.array({"H": 1}), "pickled"),
        (make_path_writer(scipy.sparse.save_npz), scipy.sparse.csr_matrix(REAL[0]), "toarray"),
        (save_zip, None, "spreadsheet as CSV"),
        (lambda path, text: path.write_text(text, "utf-16"), "1 2\n3 4", "UTF-8"),
        (lambda path, _: None, None, "No such file"),
    ],
)
def test_rejects_non_matrix_contents(haarvest, save, contents, expected_message):
    save(haarvest.directory / "codes", contents)
    assert expected_message in get_rejection_message(haarvest, "codes")


def test_rejects_size_mismatch(haarvest):
    np.save(haarvest.directory / "H.npy", REAL[0])
    job = haarvest.write_job(matrix_file="H.npy", size="6x4", **KEYS)
    assert "4 x 6" in haarvest("run", job, expected_status=2).stderr


@pytest.mark.parametrize("writer", ["h5py", "v5", "v7", "v73", "npy", "npz", "npz_packed"])
def test_rejects_truncated_file(haarvest, writer):
    path = haarvest.directory / "codes"
    WRITERS[writer](path, COMPLEX_BATCH)
    contents = path.read_bytes()
    for length in (len(contents) - 1, len(contents) * 3 // 4):
        path.write_bytes(contents[:length])
        assert "truncated" in get_rejection_message(haarvest, "codes")


@pytest.mark.parametrize("writer", ["npz", "npz_packed"])
def test_checksum_detects_corrupted_archive(haarvest, writer):
    path = haarvest.directory / "codes"
    WRITERS[writer](path, np.random.default_rng(2).standard_normal((40, 60)))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    assert "damaged" in get_rejection_message(haarvest, "codes")


def make_npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


def test_rejects_huge_declared_size_within_memory_limit(haarvest):
    directory = haarvest.directory
    (directory / "huge.npy").write_bytes(make_npy_header((2**40, 2**40)))
    (directory / "cut.npy").write_bytes(make_npy_header((11000, 11000)))
    with zipfile.ZipFile(directory / "cut.npz", "w") as archive:
        archive.writestr("H.npy", make_npy_header((11000, 11000)))
    scipy.io.savemat(directory / "sparse.mat", {"H": scipy.sparse.csc_matrix((10**9, 100))})
    with h5py.File(directory / "large.h5", "w") as file:
        file.create_dataset("H", (11000, 11000), "f8", chunks=(8, 8))
    (directory / "long.csv").write_bytes(b"1," * (2**25 + 1))

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))

    causes = {"huge.npy": "limit", "sparse.mat": "limit", "long.csv": "limit", "large.h5": "memory"}
    for name, expected_message in (causes | {"cut.npy": "truncated", "cut.npz": "truncated"}).items():
        assert expected_message in get_rejection_message(haarvest, name, preexec_fn=limit_memory)
