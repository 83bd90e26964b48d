"""Stands in for a package that Pipecat imports, where the index lacks it. No test resamples."""


class Resampler:
    pass


class StreamResampler:
    pass
