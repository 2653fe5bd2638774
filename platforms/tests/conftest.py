def pytest_addoption(parser):
    parser.addoption("--machine", default="arm64", help="what arm/boot.sh starts for test_arm.py")
