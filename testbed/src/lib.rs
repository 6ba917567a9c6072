//! Real servers and a faulty loopback proxy for tests.
