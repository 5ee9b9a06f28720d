"""InferenceX's format: masters of rows, which run srt-slurm recipes or launch scripts."""

from govern.formats.inferencex.reader import InferenceX

READER = InferenceX
