//! Translates the commands of Slurm, OAR and Torque, and formats their answers.
