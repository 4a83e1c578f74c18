import com.sun.jna.Memory;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.util.Arrays;

/**
 * Copies an image between two contexts, filters it through a texture reference into memory that a graph
 * allocates, and survives a kernel's fault. Structs are filled by offset, as LWJGL's classes do.
 *
 * <pre>cardless run -- java -cp /usr/share/java/jna.jar examples/java/Textures.java</pre>
 */
public class Textures {
    static final NativeLibrary CUDA = NativeLibrary.getInstance("libcuda.so.1");

    static final int ILLEGAL_ADDRESS = 700, MEMORYTYPE_DEVICE = 2, MEMORYTYPE_ARRAY = 3, FORMAT_FLOAT = 0x20;
    static final int OVERRIDE_FORMAT = 1, FILTER_LINEAR = 1, TYPE_PINNED = 1, LOCATION_DEVICE = 1, READ_WRITE = 3;

    /** CUDA_MEMCPY3D_PEER. */
    static final class PeerCopy {
        static final int SIZEOF = 200, SRCMEMORYTYPE = 32, SRCDEVICE = 48, SRCCONTEXT = 64, SRCPITCH = 72;
        static final int SRCHEIGHT = 80, DSTMEMORYTYPE = 120, DSTARRAY = 144, DSTCONTEXT = 152;
        static final int WIDTHINBYTES = 176, HEIGHT = 184, DEPTH = 192;
    }

    /** CUDA_MEM_ALLOC_NODE_PARAMS, which begins with its CUmemPoolProps. */
    static final class AllocNode {
        static final int SIZEOF = 120, ALLOCTYPE = 0, LOCATION = 8;
        static final int ACCESSDESCS = 88, ACCESSDESCCOUNT = 96, BYTESIZE = 104, DPTR = 112;
    }

    /** Thread i samples the middle of a 2x2 image, i halves of a texel from its left column. */
    static final String PTX = """
        .version 7.0
        .target sm_75
        .address_size 64
        .global .texref image;
        .visible .entry sample(.param .u64 output) {
            .reg .b32 i; .reg .b64 p; .reg .f32 x, y, v<4>;
            mov.u32 i, %tid.x;
            cvt.rn.f32.u32 x, i;
            fma.rn.f32 x, x, 0.5, 0.5;
            mov.f32 y, 1.0;
            tex.2d.v4.f32.f32 {v0, v1, v2, v3}, [image, {x, y}];
            ld.param.u64 p, [output];
            mad.wide.u32 p, i, 4, p;
            st.global.f32 [p], v0;
            ret;
        }
        """;

    public static void main(String[] arguments) {
        call("cuInit", 0);
        long source = create("cuCtxCreate_v2", 0, (int) create("cuDeviceGetCount") - 1);
        long texels = create("cuMemAlloc_v2", 16L);
        call("cuMemcpyHtoD_v2", texels, new float[] {0, 4, 8, 12}, 16L);

        long context = create("cuCtxCreate_v2", 0, 0);
        long module = create("cuModuleLoadData", PTX);
        long image = create("cuModuleGetTexRef", module, "image");
        call("cuTexRefSetArray", image, copyToArray(texels, source, context), OVERRIDE_FORMAT);
        call("cuTexRefSetFilterMode", image, FILTER_LINEAR);

        long graph = create("cuGraphCreate", 0);
        long output = addAllocation(graph, 12);
        call("cuGraphLaunch", create("cuGraphInstantiateWithFlags", graph, 0L), 0L);

        long kernel = create("cuModuleGetFunction", module, "sample");
        expect("the kernel's status", launchAndWait(kernel, output), 0);
        float[] samples = new float[3];
        call("cuMemcpyDtoH_v2", samples, output, 12L);
        expect("samples", Arrays.toString(samples), "[4.0, 6.0, 8.0]");

        expect("status after a wild store", launchAndWait(kernel, 16), ILLEGAL_ADDRESS);
        System.gc();
        System.out.println("the JVM lives");
    }

    static long copyToArray(long texels, long source, long target) {
        Memory descriptor = zeroed(24);
        descriptor.write(0, new long[] {2, 2}, 0, 2);
        descriptor.write(16, new int[] {FORMAT_FLOAT, 1}, 0, 2);
        long array = create("cuArrayCreate_v2", descriptor);

        Memory copy = zeroed(PeerCopy.SIZEOF);
        copy.setInt(PeerCopy.SRCMEMORYTYPE, MEMORYTYPE_DEVICE);
        copy.setLong(PeerCopy.SRCDEVICE, texels);
        copy.setLong(PeerCopy.SRCCONTEXT, source);
        copy.setLong(PeerCopy.SRCPITCH, 8);
        copy.setLong(PeerCopy.SRCHEIGHT, 2);
        copy.setInt(PeerCopy.DSTMEMORYTYPE, MEMORYTYPE_ARRAY);
        copy.setLong(PeerCopy.DSTARRAY, array);
        copy.setLong(PeerCopy.DSTCONTEXT, target);
        copy.setLong(PeerCopy.WIDTHINBYTES, 8);
        copy.setLong(PeerCopy.HEIGHT, 2);
        copy.setLong(PeerCopy.DEPTH, 1);
        call("cuMemcpy3DPeer", copy);
        return array;
    }

    /** Adds an allocation node on device 0, and returns the address that it will have. */
    static long addAllocation(long graph, long bytes) {
        // The one CUmemAccessDesc lies behind the struct, so that it is not collected first.
        Memory node = zeroed(AllocNode.SIZEOF + 12);
        node.write(AllocNode.SIZEOF, new int[] {LOCATION_DEVICE, 0, READ_WRITE}, 0, 3);
        node.setInt(AllocNode.ALLOCTYPE, TYPE_PINNED);
        node.setInt(AllocNode.LOCATION, LOCATION_DEVICE);
        node.setPointer(AllocNode.ACCESSDESCS, node.share(AllocNode.SIZEOF));
        node.setLong(AllocNode.ACCESSDESCCOUNT, 1);
        node.setLong(AllocNode.BYTESIZE, bytes);
        create("cuGraphAddMemAllocNode", graph, Pointer.NULL, 0L, node);
        return node.getLong(AllocNode.DPTR);
    }

    static int launchAndWait(long kernel, long output) {
        Memory parameters = zeroed(16);
        parameters.setPointer(0, parameters.share(8));
        parameters.setLong(8, output);
        int launched = status("cuLaunchKernel", kernel, 1, 1, 1, 3, 1, 1, 0, 0L, parameters, Pointer.NULL);
        return launched != 0 ? launched : status("cuCtxSynchronize");
    }

    static int status(String function, Object... arguments) {
        return CUDA.getFunction(function).invokeInt(arguments);
    }

    static void call(String function, Object... arguments) {
        int status = status(function, arguments);
        if (status != 0) throw new IllegalStateException(function + " returned " + status);
    }

    /** Calls a function whose first parameter receives its result. */
    static long create(String function, Object... arguments) {
        long[] result = {0};
        Object[] all = new Object[arguments.length + 1];
        all[0] = result;
        System.arraycopy(arguments, 0, all, 1, arguments.length);
        call(function, all);
        return result[0];
    }

    static Memory zeroed(int bytes) {
        Memory memory = new Memory(bytes);
        memory.clear();
        return memory;
    }

    static void expect(String what, Object found, Object expected) {
        System.out.println(what + ": " + found);
        if (!found.equals(expected)) throw new AssertionError(what + " should be " + expected);
    }
}
