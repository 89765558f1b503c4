"""What the scheduler knows between passes: runners, jobs, charges and clusters' health."""
