"""Running a message: model requests and tool calls in a loop, within limits."""
