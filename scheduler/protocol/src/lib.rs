//! What clients and node agents say to the controller.
