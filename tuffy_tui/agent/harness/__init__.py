"""What Tuffy does by itself so that a small model finishes the job."""
