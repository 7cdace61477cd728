"""What pipec does, a module for each job. The front ends are thin over these, and nothing here prints."""
