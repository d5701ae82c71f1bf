"""What runs in a Dask container. It is shipped alone, under another name, so it may import only itself and Dask."""
