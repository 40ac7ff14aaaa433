"""Look-alikes of picamera2, RPi.GPIO and spidev, with the faults of the real ones."""
