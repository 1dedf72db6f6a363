"""Running bundles elsewhere: on a device over SSH, or on an emulated CPU. Nothing here imports torch."""
