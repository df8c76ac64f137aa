//! Reads a class's submissions, and writes its marks and feedback.
