"""Each feature against its definition, written plainly in float64 for one frame."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from amccore import Signal, generate
from amccore.features import cumulants, cyclic, gram, images, points
from amccore.signals.power import mean_square

NAMES = ["bpsk", "qpsk", "8psk", "16qam"]


def frames(count=6, **values):
    condition = {"modulations": NAMES, "snr_db": {"min": -15, "max": 10}, **values}
    return generate(Signal(**condition), count).iq


def at_ranks(values, count):
    return np.sort(values)[((np.arange(count) + 0.5) / count * len(values)).astype(int)]


def plain_points(frame):
    magnitudes = np.abs([frame.real.ravel(), frame.imag.ravel()])
    bins = np.floor(magnitudes / (magnitudes + 1.5) * 127.999)[:, :, None]
    fine = np.cos(np.pi * (bins + 0.5) / 128 * np.arange(1, 29))
    i, q = np.cos(np.pi * (bins // 8 + 0.5) / 16 * np.arange(1, 9))
    columns = [fine.mean(1).ravel(), (i.T @ q).ravel() / frame.size]
    for component in -np.sort(-magnitudes):
        rms = np.sqrt(np.mean(component**2)) + 1e-6
        outer = np.array([component[: 2**n].mean() for n in range(8)])
        columns.append(np.log([*(outer + 1e-6) / rms, rms]))
    return np.concatenate(columns)


def plain_gram(frame, oversampling):
    symbols = frame.reshape(len(frame), -1, oversampling).mean(2)
    count = symbols.shape[1]
    powers, directions = np.linalg.eigh(symbols @ symbols.conj().T / count)
    within = np.mean(np.abs(frame) ** 2) - powers.mean()
    noise = max(within / max(oversampling - 1, 1), 1e-4 * powers.mean())
    powers = np.maximum(powers, noise / 4)
    white = directions.conj().T @ symbols / np.sqrt(powers)[:, None]
    trust = np.sqrt(np.maximum(1 - noise / powers, 0))
    weighed = white * trust[:, None] / (np.linalg.norm(trust) + 1e-30)
    products = np.ravel([np.sum(np.roll(weighed, n, 1) * weighed.conj(), 0) for n in range(1, 17)])
    sizes = np.minimum(np.abs([products.real, products.imag]), 1.19)
    histogram = np.histogram2d(*sizes, 8, [(0, 1.2)] * 2)[0].ravel() / len(products)

    kept = white[powers > 1.6 * noise]
    projection, rows = kept.conj().T @ kept / count, np.arange(8) * count // 8
    streams = projection[rows] + (0.6 + 0.4j) * projection[rows - 1]
    for _ in range(14):
        streams = streams / (np.abs(streams) + 1e-12) @ projection
    found = []
    for stream in sorted(streams, key=np.linalg.norm):
        size = np.abs(stream) + 1e-12
        lines = [*((stream / size) ** n for n in (2, 4, 8)), stream**4]
        found += [np.log(1.001 - min(np.mean(size**2), 1)), np.mean(size**4)]
        found += [abs(line.mean()) for line in lines]
    lengths = at_ranks(np.linalg.norm(weighed, axis=0), 8)
    return np.concatenate([np.log(powers / noise), lengths, histogram, found])


def plain_cyclic(samples, oversampling):
    filtered = cyclic.matched(samples, oversampling)
    filtered /= np.sqrt(np.mean(np.abs(filtered) ** 2))
    clock = np.mean(np.abs(filtered) ** 2 * (-1j) ** (np.arange(len(filtered)) % 4))
    cycles = np.fft.fftfreq(len(filtered), 1 / 4)
    timed = np.fft.ifft(np.fft.fft(filtered) * np.exp(-1j * np.angle(clock) * cycles))
    symbols, square = timed[::4], np.abs(np.fft.fft(timed**2)) / len(timed)
    powers = [*((symbols / np.abs(symbols)) ** n for n in (2, 4, 8)), symbols**4]
    return [
        abs(clock),
        *at_ranks(np.abs(symbols), 24),
        *at_ranks(np.abs(timed[2::4]), 8),
        *(square[np.abs(cycles - place) < 0.4].max() for place in (-1, 0, 1)),
        *(np.abs(np.fft.fft(x, 2 * len(x))).max() / len(x) for x in powers),
    ]


def plain_cumulants(samples, averaged):
    y = samples[: len(samples) // averaged * averaged].reshape(-1, averaged).mean(1)
    m20, m21, m40, m41, m42 = (
        np.mean(y ** (p - q) * y.conj() ** q) for p, q in ((2, 0), (2, 1), (4, 0), (4, 1), (4, 2))
    )
    found = [m40 - 3 * m20**2, m41 - 3 * m20 * m21, m42 - abs(m20) ** 2 - 2 * m21**2]
    return np.abs(found) / abs(m21) ** 2


@pytest.mark.parametrize("link", [{"symbols": 5}, {"symbols": 300, "rx": 2}])
def test_point_statistics(link):
    iq = frames(**link)
    expected = [plain_points(frame) for frame in iq.astype(complex)]
    np.testing.assert_allclose(points.point_statistics(iq), expected, atol=2e-6)


@pytest.mark.parametrize(
    ("symbols", "tx", "rx"), [(128, 2, 4), (128, 4, 4), (33, 3, 5), (50, 1, 1)]
)
def test_gram_statistics(symbols, tx, rx):
    iq = frames(symbols=symbols, samples_per_symbol=4, tx=tx, rx=rx)
    expected = [plain_gram(frame, 4) for frame in iq.astype(complex)]
    errors = np.abs(gram.gram_statistics(iq, 4) - expected)
    # Rounding moves a product into the next bin, and the iterations and the logarithm magnify it.
    assert np.mean(errors > 1e-5) < 0.05
    assert errors.max() < 0.02


@pytest.mark.parametrize("oversampling", [1, 2, 5])
def test_cyclic_statistics(oversampling):
    iq = frames(symbols=101, samples_per_symbol=oversampling, timing=0.3)
    expected = [[plain_cyclic(frame[0], oversampling)] for frame in iq.astype(complex)]
    np.testing.assert_allclose(cyclic.cyclic_statistics(iq, oversampling), expected, atol=1e-4)


@pytest.mark.parametrize("averaged", [1, 3])
def test_cumulants(averaged):
    iq = frames(symbols=100, rx=2)
    expected = [[plain_cumulants(x, averaged) for x in frame] for frame in iq.astype(complex)]
    np.testing.assert_allclose(cumulants.cumulants(iq, averaged), expected, rtol=1e-6)


@pytest.mark.parametrize(("pixels", "extent"), [(16, 2.5), (100, 2.0), (70, 0.2)])
def test_density_images(pixels, extent):
    iq, pixel = frames(1, symbols=500), 2 * extent / pixels
    for frame, image in zip(iq[:, 0], images.density_image(iq, pixels, extent), strict=True):
        counts = np.histogram2d(-frame.imag, frame.real, pixels, [(-extent, extent)] * 2)[0]
        for plane, decay in zip(image, (0.03, 0.06, 0.12), strict=True):
            reach = int(4 * decay / pixel)
            weights = np.exp(-np.abs(np.arange(-reach, reach + 1)) * pixel / decay)
            density = counts / (500 * pixel**2)
            for axis in (0, 1):
                density = ndimage.correlate1d(
                    density, weights / sum(weights), axis, mode="constant"
                )
            assert np.abs(plane + 0.5 - 255.5 * density / (density + 0.25)).max() < 0.501


def test_the_power_of_a_long_frame_gathers_no_rounding_error():
    steady = np.full(2**20 + 5, 0.7 + 0.9j, np.complex64)
    assert mean_square(steady) == pytest.approx(1.3, rel=1e-5)


@pytest.mark.parametrize(
    ("feature", "tolerance"),
    [
        (partial(gram.gram_statistics, oversampling=2), 0),
        (partial(cyclic.cyclic_statistics, oversampling=2), 0),
        (cumulants.cumulants, 0),
        (partial(images.kd_image, pixels=40), 0),
        (partial(images.constellation_image, pixels=40), 0),
        (partial(images.density_image, pixels=40), 0),
        # A matrix product rounds a lone row in another way than one of many.
        (points.point_statistics, 1e-6),
    ],
)
def test_a_frames_input_ignores_the_frames_that_are_made_with_it(feature, tolerance):
    iq = frames(75, symbols=202, samples_per_symbol=2, tx=2, rx=3)
    whole = feature(iq).astype(float)
    for part in (np.s_[:1], np.s_[37:44], np.s_[-1:]):
        np.testing.assert_allclose(feature(iq[part]), whole[part], rtol=0, atol=tolerance)


def test_the_features_leave_the_slow_imports_to_those_who_need_them():
    script = "import sys, amccore.features; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "scipy.signal", "scipy.spatial", "scipy.ndimage"} & set(loaded)
