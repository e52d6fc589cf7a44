"""The contenders. Each function sets one up, untimed, and returns the work to time. They run in workers."""
