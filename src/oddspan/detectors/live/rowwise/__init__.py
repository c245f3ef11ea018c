"""What is done at each row, in compiled code: apply the last survey, judge, and adapt."""
