//! What a program running under wasq can learn about its job.
