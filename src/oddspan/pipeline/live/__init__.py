"""The parts of a stream: its series, their scores, their open events and their silence."""
