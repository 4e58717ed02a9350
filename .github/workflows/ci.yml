name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  without-ros:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the migration tests run an earlier release
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run

  ros:
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, lyrical]
    runs-on: ubuntu-24.04
    container:
      image: ros:${{ matrix.distro }}-ros-base
      options: --shm-size 1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/e3dpsm_ros
      - name: Install the dependencies
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          vcs import src < src/e3dpsm_ros/e3dpsm_ros.repos
          apt-get update
          apt-get install -y python3-venv ros-${{ matrix.distro }}-hri-msgs
          rosdep update --rosdistro ${{ matrix.distro }}
          rosdep install -y --from-paths src --ignore-src
          python3 -m venv --system-site-packages /opt/venv
          /opt/venv/bin/pip install "numpy<2; python_version<'3.13'" "./src/e3dpsm_ros[cpu]" \
            hypothesis onnx "pytest>=8" scipy
          /opt/venv/bin/pip uninstall -y e3dpsm_ros
      - name: Build
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          source /opt/venv/bin/activate
          python3 -m colcon build --paths src/* src/e3dpsm_ros/test/stand_ins/dv_ros2_msgs \
            --cmake-args -DBUILD_TESTING=OFF
      - name: Test the node and the launch files
        env:
          PYTEST_DISABLE_PLUGIN_AUTOLOAD: "1"
        run: |
          source install/setup.bash
          source /opt/venv/bin/activate
          python3 -m pytest src/e3dpsm_ros/test/ros
