<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Each node has one 100 Gb/s link each way to a switch that is never the limit. A message crosses
     two links. simulated.c adds what it costs its sender and its receiver. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-4095" speed="1Gf"
           bw="12.5GBps" lat="1us" loopback_bw="50GBps" loopback_lat="0.2us"/>
</platform>
