import java.net.URI;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.layers.DenseLayer;
import org.deeplearning4j.nn.conf.layers.OutputLayer;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.exception.ND4JIllegalStateException;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.indexing.NDArrayIndex;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;
import org.nd4j.linalg.ops.transforms.Transforms;
import org.nd4j.parameterserver.distributed.conf.VoidConfiguration;
import org.nd4j.parameterserver.distributed.v2.ModelParameterServer;
import org.nd4j.parameterserver.distributed.v2.transport.impl.AeronUdpTransport;
import org.nd4j.parameterserver.distributed.v2.transport.impl.StaticPortSupplier;
import org.nd4j.parameterserver.distributed.v2.util.AbstractUpdatesHandler;

/**
 * Fits a small network. Each rank draws its own data and sends its gradient to the others, through rank 0.
 * Arguments: OWN ROOT RANK SIZE, of which the first two are ADDRESS:PORT.
 */
public class Train extends AbstractUpdatesHandler {
  static final int EPOCHS = 5, STEPS = 40, BATCH = 64;
  static final double RATE = 0.05;
  /** Each try waits 10 s for rank 0, whose JVM may start later than this one. */
  static final int CONNECT_TRIES = 30;
  /** Time to pass on the last updates, and to answer requests for lost packets, before leaving. */
  static final int LINGER_MS = 3000;

  final int rank, size;
  final MultiLayerNetwork network = newNetwork();
  /** By step and rank. Another rank may be a step ahead. */
  final Map<List<Integer>, CompletableFuture<INDArray>> gradients = new ConcurrentHashMap<>();

  Train(int rank, int size) {
    this.rank = rank;
    this.size = size;
  }

  public static void main(String[] args) throws Exception {
    var train = new Train(Integer.parseInt(args[2]), Integer.parseInt(args[3]));
    var server = train.join(URI.create("udp://" + args[0]), URI.create("udp://" + args[1]));
    train.fit(server);
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(train.network.params().data().asBytes());
    System.out.printf("rank %d has the weights %s%n", train.rank, HexFormat.of().formatHex(digest, 0, 8));
    Thread.sleep(LINGER_MS);
    server.shutdown();
  }

  /** The seed gives every rank the same first weights. */
  static MultiLayerNetwork newNetwork() {
    var network = new MultiLayerNetwork(new NeuralNetConfiguration.Builder().seed(1).list()
        .layer(new DenseLayer.Builder().nIn(8).nOut(32).activation(Activation.TANH).build())
        .layer(new OutputLayer.Builder(LossFunction.MSE).nIn(32).nOut(1).activation(Activation.IDENTITY).build())
        .build());
    network.init();
    return network;
  }

  /** Returns once all ranks have joined, since one that came later would miss updates. */
  ModelParameterServer join(URI own, URI root) throws InterruptedException {
    var settings = VoidConfiguration.builder()
        .portSupplier(new StaticPortSupplier(own.getPort()))
        .retransmitTimeout(10)
        .build();
    // The first address is bound, so it must be this container's own.
    var transport = new AeronUdpTransport(own.getHost(), own.getPort(), root.getHost(), root.getPort(), settings);
    var server = new ModelParameterServer(settings, transport, rank == 0);
    server.addUpdatesSubscriber(this);
    if (rank == 0) {
      server.launch();
      while (transport.totalNumberOfNodes() < size - 1) {
        Thread.sleep(10);
      }
    } else {
      connectToRoot(transport);
      server.launch();
      gradient(0, 0).join();
    }
    System.out.printf("rank %d listens on %s%n", rank, transport.id());
    return server;
  }

  static void connectToRoot(AeronUdpTransport transport) {
    for (int tries = 1; ; tries++) {
      try {
        transport.ensureConnection(transport.getRootId());
        return;
      } catch (ND4JIllegalStateException timeout) {
        if (tries == CONNECT_TRIES) {
          throw timeout;
        }
      }
    }
  }

  void fit(ModelParameterServer server) {
    Nd4j.getRandom().setSeed(100 + rank);
    for (int epoch = 0; epoch < EPOCHS; epoch++) {
      double loss = 0;
      for (int step = epoch * STEPS; step < (epoch + 1) * STEPS; step++) {
        INDArray inputs = Nd4j.randn(BATCH, 8);
        network.setInput(inputs);
        network.setLabels(Transforms.sin(inputs).sum(true, 1));
        network.computeGradientAndScore();
        loss += network.score() / STEPS;

        INDArray own = Nd4j.toFlattened(network.gradient().gradient());
        gradient(step, rank).complete(own);
        server.sendUpdate(Nd4j.concat(0, Nd4j.createFromArray((float) step, (float) rank), own), step, epoch);
        applyGradients(step);
      }
      System.out.printf("rank %d of %d: epoch %d loss %.4f%n", rank, size, epoch, loss);
    }
  }

  /** Every rank applies them in the same order, so that the weights stay equal to the last bit. */
  void applyGradients(int step) {
    INDArray weights = network.params();
    for (int sender = 0; sender < size; sender++) {
      weights.subi(gradient(step, sender).join().mul(RATE / BATCH / size).reshape(weights.shape()));
      gradients.remove(List.of(step, sender));
    }
  }

  CompletableFuture<INDArray> gradient(int step, int sender) {
    return gradients.computeIfAbsent(List.of(step, sender), key -> new CompletableFuture<>());
  }

  /** An update begins with its step and its sender's rank, since the server hands over only the array. */
  @Override
  public void onNext(INDArray update) {
    gradient(update.getInt(0), update.getInt(1)).complete(update.get(NDArrayIndex.interval(2, update.length())));
  }

  @Override
  public INDArray getParametersArray() {
    return network.params();
  }
}
