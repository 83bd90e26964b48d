"""What every host shares: the driver, time limits, checks, early requests and settling."""
