"""Print how gotensor was built, and the devices that it finds."""

from . import CudaError, build_info, cuda_devices, get_num_threads


def main() -> None:
    info = build_info()
    print(f"version: {info['version']}")
    print(f"simd: {info['simd']}")
    print(f"cuda_archs: {', '.join(info['cuda_archs'])}")
    print(f"cpu: {get_num_threads()} threads")
    try:
        for device, name in cuda_devices().items():
            print(f"{device}: {name}")
    except CudaError as error:
        print(f"cuda: none ({error})")


if __name__ == "__main__":
    main()
